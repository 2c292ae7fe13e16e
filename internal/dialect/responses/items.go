package responses

import (
	"cmp"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"opencodex/internal/jsonx"
	"opencodex/internal/turn"
)

// callTypes are the item types of a call, by the kind of its tool.
var callTypes = [...]string{turn.Function: "function_call", turn.Freeform: "custom_tool_call", turn.Search: "tool_search_call"}

// wireItem has the fields of every item type that is understood.
type wireItem struct {
	Role             string     `json:"role"`
	Author           string     `json:"author"`
	Content          content    `json:"content"`
	Summary          content    `json:"summary"`
	EncryptedContent string     `json:"encrypted_content"`
	CallID           string     `json:"call_id"`
	Namespace        string     `json:"namespace"`
	Name             string     `json:"name"`
	Arguments        jsonx.Args `json:"arguments"`
	Input            string     `json:"input"`
	Output           content    `json:"output"`
	Tools            tools      `json:"tools"`
}

// item reads the next item of the history.
func (in *input) item(dec *jsontext.Decoder) error {
	var (
		it  wireItem
		add func()
	)
	call := func(kind turn.ToolKind, name, args string) {
		c := &turn.Call{Kind: kind, ToolName: turn.ToolName{Namespace: it.Namespace, Name: name}, ID: it.CallID, Args: args}
		in.add(turn.Assistant, turn.Part{Kind: turn.CallPart, Call: c})
	}
	result := func(parts []turn.Part) {
		in.add(turn.Results, turn.Part{Kind: turn.ResultPart, Result: &turn.Result{CallID: it.CallID, Parts: parts, Loaded: it.Tools}})
	}
	switch jsonx.Tag(dec, "type") {
	case "message", "":
		add = func() { in.add(role(it.Role), it.Content...) }
	case "agent_message":
		add = func() {
			text := turn.Tagged("agent_message from="+strconv.Quote(it.Author), turn.Text(it.Content, turn.TextPart, "\n"))
			in.add(turn.User, turn.Part{Text: text})
		}
	case "reasoning":
		add = func() {
			text := cmp.Or(turn.Text(it.Content, turn.TextPart, ""), turn.Text(it.Summary, turn.TextPart, "\n\n"))
			in.add(turn.Assistant, turn.Part{Kind: turn.ReasoningPart, Text: text})
		}
	case callTypes[turn.Function]:
		add = func() { call(turn.Function, it.Name, string(it.Arguments)) }
	case callTypes[turn.Freeform]:
		add = func() { call(turn.Freeform, it.Name, it.Input) }
	case callTypes[turn.Search]:
		add = func() { call(turn.Search, turn.SearchTool, string(it.Arguments)) }
	case "function_call_output", "custom_tool_call_output":
		add = func() { result(it.Output) }
	case "tool_search_output":
		add = func() {
			if len(it.Tools) == 0 {
				it.Output = content{turn.Say("No tool matched.")}
			}
			result(it.Output)
		}
	case "additional_tools":
		add = func() { in.tools = append(in.tools, it.Tools...) }
	case "compaction":
		add = func() {
			text, _ := turn.OpenSummary(it.EncryptedContent)
			in.add(turn.User, turn.Part{Text: text})
		}
	case "compaction_trigger":
		add = func() { in.compact = true }
	default:
		in.add(turn.Assistant, turn.Part{Kind: turn.OpaquePart})
		return dec.SkipValue()
	}
	if err := json.UnmarshalDecode(dec, &it); err != nil {
		return err
	}
	add()
	return nil
}

func role(name string) turn.Role {
	switch name {
	case "system", "developer":
		return turn.System
	case "assistant":
		return turn.Assistant
	default:
		return turn.User
	}
}

// content is a message's content or a tool's output: a string or a list of parts.
type content []turn.Part

func (c *content) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if kind := dec.PeekKind(); kind == '[' || kind == 'n' {
		return jsonx.Each(dec, func() error { return c.part(dec) })
	}
	return c.part(dec)
}

type wirePart struct {
	Text             jsonx.Text `json:"text"`
	Refusal          jsonx.Text `json:"refusal"`
	EncryptedContent jsonx.Text `json:"encrypted_content"` // a sub-agent's task, as the parent model wrote it
	ImageURL         jsonx.Text `json:"image_url"`
	Detail           string     `json:"detail"`
	FileData         jsonx.Text `json:"file_data"`
	FileURL          jsonx.Text `json:"file_url"`
	Filename         string     `json:"filename"`
}

func (c *content) part(dec *jsontext.Decoder) error {
	var (
		wire wirePart
		part turn.Part
		err  error
	)
	switch jsonx.Tag(dec, "type") {
	case "input_text", "output_text", "text", "summary_text", "reasoning_text", "refusal", "encrypted_content":
		err = json.UnmarshalDecode(dec, &wire)
		part.Text = cmp.Or(wire.Text, wire.Refusal, wire.EncryptedContent)
	case "input_image":
		err = json.UnmarshalDecode(dec, &wire)
		part = media(turn.ImagePart, &turn.Media{URL: wire.ImageURL, Detail: wire.Detail})
	case "input_file":
		err = json.UnmarshalDecode(dec, &wire)
		part = media(turn.FilePart, &turn.Media{URL: cmp.Or(wire.FileData, wire.FileURL), Name: wire.Filename})
	case "":
		part.Text, err = jsonx.ReadAsText(dec)
	default:
		part.Kind, err = turn.OpaquePart, dec.SkipValue()
	}
	*c = append(*c, part)
	return err
}

// media makes a part of m. One with no URL names a file that only OpenAI holds.
func media(kind turn.PartKind, m *turn.Media) turn.Part {
	if m.URL.IsZero() {
		return turn.Say("[An uploaded file was left out: this provider cannot read it.]")
	}
	return turn.Part{Kind: kind, Media: m}
}
