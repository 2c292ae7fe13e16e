package fakecursor

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"google.golang.org/protobuf/proto"

	"opencodex/adapters/cursor/agentpb"
	"opencodex/internal/fake"
)

// What Cursor accepts. The limits on roots are those of external models.
const (
	MaxRoots      = 192
	MaxRootBytes  = 512 << 10
	MaxTools      = 330
	MaxToolBytes  = 120_000
	MaxImages     = 12
	MaxImageBytes = 1 << 20
)

var (
	tieredBase = regexp.MustCompile(`^(cursor-)?(claude-(4\.[56]-opus|4\.6-sonnet|fable-5(-1)?|sonnet-5|opus-(4-[78]|5|5-5))|` +
		`glm-5\.[23]|kimi-k3|gemini-3\.[678]-flash|muse-spark-1\.3|grok-4\.[56]|` +
		`gpt-5\.(1|1-codex-(mini|max)|2|[23]-codex|4|4-mini|4-nano|5|5-extra|6-(sol|terra|luna)))(-thinking)?(-fast)?$`)
	conversationID = regexp.MustCompile(`^cursor_[0-9a-f]{32}$`)
	uuid           = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)
)

// open checks the runRequest, fetches its blobs and fills r.Request.
func (r *Run) open(req *agentpb.AgentRunRequest) {
	r.Header = r.conn.RequestHeader().Clone()
	id := req.GetConversationId()
	r.require(conversationID.MatchString(id) && r.Header.Get("X-Session-Id") == id, "conversationId %q is malformed, or is not X-Session-Id", id)
	r.require(uuid.MatchString(r.Header.Get("X-Request-Id")), "X-Request-Id is not a UUID")
	r.checkModel(req)
	r.checkTools(req.GetMcpTools())
	context := r.Exec("requestContextArgs", nil).Get("requestContextResult.success.requestContext")
	r.require(context.Exists(), "requestContextResult holds no requestContext")
	r.requireTools("requestContextResult", context.Get("tools"))

	roots := r.readRoots(req.GetConversationState().GetRootPromptMessagesJson())
	turns := r.readTurns(req.GetConversationState().GetTurns())
	r.readAction(req.GetAction())
	r.Body = must(json.Marshal(Object{"run": view(req), "roots": roots, "turns": turns}))
}

// Get looks up a gjson path in the request's Body.
func (r *Run) Get(path string) gjson.Result { return gjson.GetBytes(r.Body, path) }

func (r *Run) external() bool {
	return r.Model != "default" && !strings.HasPrefix(r.Model, "composer-")
}

func (r *Run) checkModel(req *agentpb.AgentRunRequest) {
	details, requested := req.GetModelDetails(), req.GetRequestedModel()
	r.Model = cmp.Or(details.GetModelId(), requested.GetModelId())
	r.require(r.Model != "", "no model is named")
	effort := false
	for _, p := range requested.GetParameters() {
		effort = effort || p.GetId() == "effort"
	}
	r.require(effort || !tieredBase.MatchString(r.Model), "%s needs an effort tier", r.Model)
	r.require(!effort || details == nil, "modelDetails came beside an effort parameter")
	r.require(details == nil || details.GetMaxMode() == requested.GetMaxMode(), "maxMode must be on both modelDetails and requestedModel")
}

func (r *Run) checkTools(tools *agentpb.McpTools) {
	r.tools = tools.GetMcpTools()
	r.require(len(r.tools) <= MaxTools && proto.Size(tools) <= MaxToolBytes, "too many tools: %d in %d bytes", len(r.tools), proto.Size(tools))
	for _, t := range r.tools {
		name := t.GetName()
		r.require(name != "" && t.GetToolName() == name && t.GetProviderIdentifier() == Provider, "tool %q has a wrong toolName or provider", name)
		r.require(!slices.ContainsFunc(r.Tools, func(t fake.Tool) bool { return t.Name == name }), "tool %q is offered twice", name)
		r.Tools = append(r.Tools, fake.Tool{Name: name, Description: t.GetDescription(), Parameters: r.valueJSON(t.GetInputSchema())})
	}
}

// requireTools checks that an answer lists the tools of the runRequest.
func (r *Run) requireTools(where string, list gjson.Result) {
	same := slices.EqualFunc(list.Array(), r.tools, func(got gjson.Result, want *agentpb.McpToolDefinition) bool {
		return proto.Equal(build(&agentpb.McpToolDefinition{}, json.RawMessage(got.Raw)), want)
	})
	r.require(same, "%s lists other tools than the runRequest: %s", where, list.Get("#.name"))
}

func blobID(data []byte) []byte {
	sum := sha256.Sum256(data)
	return sum[:]
}

func (r *Run) blob(id []byte) []byte {
	answer := r.KV("getBlobArgs", Object{"blobId": id})
	data := must(base64.StdEncoding.DecodeString(answer.Get("getBlobResult.blobData").String()))
	r.require(bytes.Equal(blobID(data), id), "blob %x is missing, or its id is not its SHA-256", id)
	return data
}

func fetch[M proto.Message](r *Run, id []byte, m M) M {
	r.require(proto.Unmarshal(r.blob(id), m) == nil, "blob %x is not a %T", id, m)
	return m
}

func (r *Run) checkImage(image *agentpb.SelectedImage) []byte {
	data := image.GetBlobIdWithData().GetData()
	r.require(len(data) > 0 && len(data) <= MaxImageBytes, "an image has %d bytes", len(data))
	r.require(bytes.Equal(r.blob(image.GetBlobIdWithData().GetBlobId()), data), "an image differs from its blob")
	r.require(strings.HasPrefix(image.GetPath(), "attachment-"+image.GetUuid()+"."), "an image has the path %q", image.GetPath())
	return data
}
