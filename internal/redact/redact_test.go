package redact

import (
	"flag"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestEachKindOfSecretIsMasked(t *testing.T) {
	body := strings.Repeat("QUJD", 16)
	marked := regexp.MustCompile(`(?s)«.*?»`)
	for _, text := range []string{
		"-----BEGIN PRIVATE KEY-----\n«" + body + "\n" + body + "\nQQ==»\n-----END PRIVATE KEY-----",
		`"-----BEGIN RSA PRIVATE KEY-----\n«` + body + `\nQQ==»\n-----END RSA PRIVATE KEY-----\n"`,
		"-----BEGIN PRIVATE KEY-----\n«" + body + "»",
		`curl -H "Authorization: Bearer «abc»" x`, `Proxy-Authorization: «abc»`, `{"authorization":"Basic «dTpw»"}`,
		`curl -H 'Cookie: a=«1»; sid=«xyz==»' x`, `Set-Cookie: sid=«xyz»`, "use Bearer «abcd1234.x»", "Basic «dXNlcjpwYXNz»",
		`{"apiKey": "«abc»", "n": 1}`, `{\"client_secret\":\"«abc»\"}`, "password: «hunter2»\nuser: me", "<Password>«abc»</Password>",
		"GITHUB_TOKEN=«abc» make", "export AWS_SECRET_ACCESS_KEY='«a/b+c»'", "token = «pa$$word»", "x --password «abc» y",
		"https://h/?access_token=«abc»&q=1", "git clone https://«me:p@ss»@host/r", "curl -u «me:pw» x", "curl --user=«me:pw» x",
		"«eyJhbGciOi.eyJzdWIi.c2ln»", "«sk-proj-abcdefgh»", "«ghp_abcdefgh1»", "«ghu_abcdefgh1»", "«github_pat_abcdefgh»",
		"«glpat-abcdefgh»", "«npm_abcdefghijklmnop»", "«xoxb-1234-abcd»", "«AKIAABCDEFGHIJKLMNOP»", "«AIzaabcdefgh»",
		"echo «known-value» «known-value-longer»", "Authorization: Bearer «known-value»",
	} {
		plain, want := strings.NewReplacer("«", "", "»", "").Replace(text), marked.ReplaceAllString(text, Mask)
		if got := Secrets(plain, []string{"known-value", "known-value-longer"}); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestBehaviourAndOrdinaryTextStay(t *testing.T) {
	for _, text := range []string{
		"TOKEN=$(cat key)", "TOKEN=`cat key`", `password="$(make clean)"`, "API_KEY=$KEY run", "TOKEN= make clean",
		`curl -H "Authorization: Bearer $(cat key)"`, "https://me:$(id)@host", "sort -u names.txt", "a basic function",
		"-----BEGIN X-----\nmake clean; make\n-----END X-----", "max_tokens=5", "task-management-list", "none of it",
	} {
		if got := Secrets(text, []string{"", "none"}); got != text {
			t.Errorf("%s became %s", text, got)
		}
	}
}

func TestNoOperatorOrSpaceIsEverMasked(t *testing.T) {
	operators := regexp.MustCompile("\\$\\(|[`;&|<>() \"']")
	pieces := rapid.SampledFrom([]string{
		"token=", "password: ", "Authorization: ", "Bearer ", "Cookie: a=", "://u:", "@", "-u a:", "sk-", "<token>", "</", "--secret ",
		"abcdefgh", "$", "(", ")", "`", ";", "&", "|", ">", " ", `"`, "'", `\`, "=", "-----BEGIN X-----", "-----END",
	})
	if err := flag.Set("rapid.seed", "1"); err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(pieces, 0, 12).Draw(t, "pieces"), "")
		got := Secrets(text, nil)
		if strings.Join(operators.FindAllString(got, -1), "") != strings.Join(operators.FindAllString(text, -1), "") {
			t.Fatalf("%s became %s", text, got)
		}
	})
}

func TestPathsMaskOnlyTheName(t *testing.T) {
	got := Paths(`/home/me/a /Users/me C:\Users\me\b /srv/me`)
	if want := `/home/[redacted]/a /Users/[redacted] C:\Users\[redacted]\b /srv/me`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
