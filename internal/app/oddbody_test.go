package app_test

import (
	"testing"

	"opencodex/internal/fake"
)

func TestABodySavedWithAByteOrderMarkIsServedAndAnEmptyInputIsNot(t *testing.T) {
	up := fake.Chat(t, fake.Reply{Text: "a"})
	p := startChat(t, up.URL)
	expect(t, p.post("/v1/responses", `{"model":"p/m","input":""}`).body, "error.message", `request body: "input" is missing or empty`)
	expect(t, p.post("/v1/responses", "\ufeff"+hello+"\r\n").json(), lastEvent+".type", "response.completed")
	if n := len(up.Requests()); n != 1 {
		t.Errorf("the provider got %d requests, want 1", n)
	}
}
