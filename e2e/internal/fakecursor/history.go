package fakecursor

import (
	"encoding/base64"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"opencodex/adapters/cursor/agentpb"
	"opencodex/internal/fake"
)

// resultText is a tool result as an external model reads it.
var resultText = regexp.MustCompile(`^\[Tool (?:Result|Error)\]\n\[tool_result\]\ncall_id: ((?s:.*?))\nname: (.*)\n` +
	`(?:invoked: \S+ with ((?s:.*?))\n)?is_error: (?:true|false)\noutput:\n((?s:.*))$`)

func (r *Run) readRoots(ids [][]byte) []json.RawMessage {
	var roots []json.RawMessage
	size, begun := 0, false
	for _, id := range ids {
		data := r.blob(id)
		r.require(json.Valid(data), "a root is not JSON: %.200q", data)
		roots, size = append(roots, data), size+len(data)
		role, content := gjson.GetBytes(data, "role").String(), gjson.GetBytes(data, "content")
		if role == "system" {
			r.require(content.Type == gjson.String, "a system root's content is not a string")
			r.Messages = append(r.Messages, fake.Message{Role: role, Text: content.String()})
			continue
		}
		r.require(role == "user" || role == "assistant", "a root has the role %q", role)
		r.require(content.IsArray(), "a %s root's content is not a list of parts", role)
		r.require(begun || role == "user" || !r.external(), "the history starts with an assistant root")
		begun = true
		r.addRoot(role, joined(content.Get("#.text")))
	}
	r.require(r.Text("system") != "", "there is no system root")
	r.require(!r.external() || len(roots) <= MaxRoots && size <= MaxRootBytes, "too much history: %d roots in %d bytes", len(roots), size)
	return roots
}

func joined(list gjson.Result) string {
	var texts []string
	for _, text := range list.Array() {
		texts = append(texts, text.String())
	}
	return strings.Join(texts, "\n")
}

func (r *Run) addRoot(role, text string) {
	if m := resultText.FindStringSubmatch(text); m != nil && role == "assistant" {
		r.addResult(fake.Call{ID: m[1], Name: m[2], Args: m[3]}, m[4])
		return
	}
	r.Messages = append(r.Messages, fake.Message{Role: role, Text: text})
}

// addResult records a call and its result, which this wire carries as one.
func (r *Run) addResult(call fake.Call, text string) {
	r.Messages = append(r.Messages,
		fake.Message{Role: "assistant", Calls: []fake.Call{call}},
		fake.Message{Role: "tool", Results: []fake.Result{{CallID: call.ID, Text: text}}})
}

func (r *Run) readTurns(ids [][]byte) []Object {
	var turns []Object
	for _, id := range ids {
		turn := fetch(r, id, &agentpb.ConversationTurnStructure{}).GetAgentConversationTurn()
		r.require(turn != nil, "a turn holds no agentConversationTurn")
		steps := []json.RawMessage{}
		for _, id := range turn.GetSteps() {
			step := fetch(r, id, &agentpb.ConversationStep{})
			r.require(step.GetAssistantMessage() != nil || !r.external(), "%s got a tool or thinking step", r.Model)
			if call := step.GetToolCall().GetMcpToolCall(); call != nil {
				r.addToolStep(call)
			}
			steps = append(steps, view(step))
		}
		turns = append(turns, Object{"userMessage": view(fetch(r, turn.GetUserMessage(), &agentpb.UserMessage{})), "steps": steps})
	}
	return turns
}

// addToolStep records a result that no root has. It lands after the roots, whatever its turn.
func (r *Run) addToolStep(call *agentpb.McpToolCall) {
	id := call.GetArgs().GetToolCallId()
	r.require(call.GetResult() != nil, "the step of call %q has no result", id)
	if slices.ContainsFunc(r.Results(), func(result fake.Result) bool { return result.CallID == id }) {
		return
	}
	args := map[string]json.RawMessage{}
	for key, value := range call.GetArgs().GetArgs() {
		args[key] = r.valueJSON(value)
	}
	r.addResult(fake.Call{ID: id, Name: call.GetArgs().GetToolName(), Args: string(must(json.Marshal(args)))},
		joined(gjson.GetBytes(view(call.GetResult()), "success.content.#.text.text")))
}

func (r *Run) readAction(action *agentpb.ConversationAction) {
	if action.GetResumeAction() != nil {
		return
	}
	message := action.GetUserMessageAction().GetUserMessage()
	images := message.GetSelectedContext().GetSelectedImages()
	r.require(message.GetText() != "" || len(images) > 0, "the action is neither a user message nor a resume")
	r.require(uuid.MatchString(message.GetMessageId()) && message.GetSelectedContext() != nil && message.GetMode() == 1,
		"the user message lacks a UUID, a selectedContext or mode 1")
	r.require(len(images) <= MaxImages, "%d images are too many", len(images))
	r.require(len(images) == 0 || r.external() && !strings.HasPrefix(r.Model, "glm-"), "%s takes no images", r.Model)
	asked := fake.Message{Role: "user", Text: message.GetText()}
	for _, image := range images {
		asked.Images = append(asked.Images, "data:"+image.GetMimeType()+";base64,"+base64.StdEncoding.EncodeToString(r.checkImage(image)))
	}
	r.Messages = append(r.Messages, asked)
}
