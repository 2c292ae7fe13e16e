package e2e

import (
	"encoding/json"
	"errors"
	"io"
	"strings"
)

const (
	// mcpArgument makes the test binary an MCP server.
	mcpArgument = "serve-mcp"
	mcpTool     = "shout"
)

// serveMCP offers one tool, which returns its text in capitals.
func serveMCP(in io.Reader, out io.Writer) error {
	for requests := json.NewDecoder(in); ; {
		var req struct {
			ID     json.RawMessage
			Method string
			Params struct {
				ProtocolVersion, Name string
				Arguments             struct{ Text string }
			}
		}
		if err := requests.Decode(&req); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		reply := object{"jsonrpc": "2.0", "id": req.ID}
		switch {
		case req.ID == nil: // a notification
			continue
		case req.Method == "initialize":
			reply["result"] = object{
				"protocolVersion": req.Params.ProtocolVersion,
				"capabilities":    object{"tools": object{}},
				"serverInfo":      object{"name": "voice", "version": "1"},
			}
		case req.Method == "tools/list":
			reply["result"] = object{"tools": []object{{
				"name": mcpTool, "description": "Shout a text.", "annotations": object{"readOnlyHint": true},
				"inputSchema": object{"type": "object", "properties": object{"text": object{"type": "string"}}},
			}}}
		case req.Method == "tools/call" && req.Params.Name == mcpTool:
			reply["result"] = object{"content": []object{{"type": "text", "text": strings.ToUpper(req.Params.Arguments.Text)}}}
		default:
			reply["error"] = object{"code": -32601, "message": "unknown method or tool"}
		}
		if err := json.NewEncoder(out).Encode(reply); err != nil {
			return err
		}
	}
}
