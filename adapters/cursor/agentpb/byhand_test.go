package agentpb

import (
	"bytes"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
)

func mustMarshal(t testing.TB, m proto.Message) []byte {
	t.Helper()
	data, err := proto.Marshal(m)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func updateBytes(t testing.TB, kind isInteractionUpdate_Kind) []byte {
	t.Helper()
	return mustMarshal(t, &AgentServerMessage{Kind: &AgentServerMessage_InteractionUpdate{InteractionUpdate: &InteractionUpdate{Kind: kind}}})
}

func usualDeltas(t testing.TB) [][]byte {
	t.Helper()
	return [][]byte{
		updateBytes(t, &InteractionUpdate_TextDelta{TextDelta: &TextDeltaUpdate{Text: "naïve "}}),
		updateBytes(t, &InteractionUpdate_TextDelta{TextDelta: &TextDeltaUpdate{Text: strings.Repeat("x", 300)}}),
		updateBytes(t, &InteractionUpdate_ThinkingDelta{ThinkingDelta: &ThinkingDeltaUpdate{Text: "hm"}}),
		updateBytes(t, &InteractionUpdate_TokenDelta{TokenDelta: &TokenDeltaUpdate{Tokens: 127}}),
	}
}

func TestADeltaTakesAtMostTwoAllocations(t *testing.T) {
	for _, data := range usualDeltas(t) {
		if n := testing.AllocsPerRun(20, func() { _, _ = DecodeServerMessage(data) }); n > 2 {
			t.Errorf("%.20x: %v allocations", data, n)
		}
	}
}

func FuzzDecodeServerMessageIsUnmarshal(f *testing.F) {
	for _, data := range append(usualDeltas(f),
		updateBytes(f, &InteractionUpdate_TokenDelta{TokenDelta: &TokenDeltaUpdate{Tokens: 128}}),
		updateBytes(f, &InteractionUpdate_TextDelta{TextDelta: &TextDeltaUpdate{}}),
	) {
		f.Add(data)
		f.Add(append(bytes.Clone(data), data...))
		for i := range min(len(data), 12) {
			f.Add(data[:i])
			for _, b := range []byte{0, 0x0a, 0x12, 0x22, 0x42, 0xff} {
				changed := bytes.Clone(data)
				changed[i] = b
				f.Add(changed)
			}
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var want AgentServerMessage
		wantErr, buffer := proto.Unmarshal(data, &want), bytes.Clone(data)
		got, err := DecodeServerMessage(buffer)
		if clear(buffer); (err == nil) != (wantErr == nil) || err == nil && !proto.Equal(got, &want) {
			t.Errorf("%x: got %v, %v; want %v, %v", data, got, err, &want, wantErr)
		}
	})
}

func TestAppendedTextIsWhatMarshalWrites(t *testing.T) {
	for _, size := range []int{0, 1, 125, 126, 127, 128, 16380, 16381, 16384, 1 << 21} {
		text := strings.Repeat("x", size)
		write := func(dst []byte) []byte { return append(dst, text...) }
		step := &ConversationStep{Kind: &ConversationStep_AssistantMessage{AssistantMessage: &AssistantMessage{Text: text}}}
		if string(AppendText([]byte("before"), write)) != "before"+string(mustMarshal(t, &UserMessage{Text: text})) {
			t.Errorf("a user's message of %d bytes differs", size)
		}
		if string(AppendTextStep([]byte("before"), write)) != "before"+string(mustMarshal(t, step)) {
			t.Errorf("a step of %d bytes differs", size)
		}
	}
}
