package turn

import (
	"strings"

	"github.com/tidwall/gjson"

	"opencodex/internal/jsonx"
)

// Restore turns a call from the wire into the call that the client declared.
// No arguments at all mean {}. Arguments that are not a whole object are an
// error: a client would run whatever it was handed.
func (p *Prepared) Restore(id, name, args string) (*Call, error) {
	if strings.TrimSpace(args) == "" {
		args = "{}"
	}
	args, whole := jsonx.Object(args)
	if !whole || name == "" {
		return nil, Errorf(Broken, "the provider sent a tool call with no name or with incomplete arguments")
	}
	call := &Call{ID: id, ToolName: ToolName{Name: name}}
	if t := p.resolve(name); t != nil {
		call.Kind, call.ToolName = t.Kind, t.ToolName
	}
	switch {
	case call.Kind != Freeform:
		call.Args = wholeNumbers(args)
	case call.Name == PatchTool:
		call.Args = barePatch(freeformInput(args))
	default:
		call.Args = freeformInput(args)
	}
	return call, nil
}

// resolve finds the tool that a model means. Prompts name tools as the client
// does, so a model may write goals.get_goal or get_goal for goals__get_goal.
func (p *Prepared) resolve(name string) *Tool {
	if t := p.declared[name]; t != nil {
		return t
	}
	name = strings.TrimPrefix(name, plainNamespace+".")
	var found *Tool
	for _, t := range p.declared {
		if t != nil && (name == t.Name || name == t.Namespace+"."+t.Name || name == t.Namespace+"__"+t.Name) {
			if found != nil {
				return nil
			}
			found = t
		}
	}
	return found
}

// freeformInput unwraps "input", or a lone string under another key. Anything
// else goes on as it is, for the client to tell the model what is wrong.
func freeformInput(args string) string {
	members := gjson.Parse(args).Map()
	for key, value := range members {
		if value.Type == gjson.String && (key == "input" || len(members) == 1) {
			return value.Str
		}
	}
	return args
}

// wholeNumbers writes 1000.0 as 1000 in valid JSON: Codex declares its
// integers as numbers, and then refuses a fraction.
func wholeNumbers(args string) string {
	if !strings.Contains(args, ".0") {
		return args
	}
	out := make([]byte, 0, len(args))
	inString := false
	for i := 0; i < len(args); i++ {
		switch c := args[i]; {
		case c == '\\':
			out, i = append(out, c), i+1
		case c == '"':
			inString = !inString
		case c == '.' && !inString:
			if after := strings.TrimLeft(args[i+1:], "0"); !strings.ContainsAny(after[:1], "123456789eE") {
				i = len(args) - len(after)
			}
		}
		out = append(out, args[i])
	}
	return string(out)
}
