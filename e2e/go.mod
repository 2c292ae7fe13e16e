module opencodex/e2e

go 1.26.8

require (
	github.com/openai/openai-go/v3 v3.111.0
	github.com/tidwall/gjson v1.21.0
	golang.org/x/sync v0.25.0
	golang.org/x/sys v0.51.0
	opencodex v0.0.0
)

require (
	connectrpc.com/connect v1.21.1
	github.com/bufbuild/protocompile v0.14.1
	github.com/coder/websocket v1.8.15 // indirect
	github.com/tidwall/match v1.1.1 // indirect
	github.com/tidwall/pretty v1.3.0 // indirect
	github.com/tidwall/sjson v1.2.11 // indirect
	google.golang.org/protobuf v1.36.12
)

replace opencodex => ../
