package redact

import (
	"flag"
	"fmt"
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
		"GITHUB_TOKEN=«abc» make", "export AWS_SECRET_ACCESS_KEY='«a/b+c»'", "token = «pa»$$«word»", "x --password «abc» y",
		"https://h/?access_token=«abc»&q=1", "git clone https://«me»:«p»@«ss»@host/r", "curl -u «me»:«pw» x", "curl --user=«me»:«pw» x",
		"«eyJhbGciOi.eyJzdWIi.c2ln»", "«sk-proj-abcdefgh»", "«ghp_abcdefgh1»", "«ghu_abcdefgh1»", "«github_pat_abcdefgh»",
		"«glpat-abcdefgh»", "«npm_abcdefghijklmnop»", "«xoxb-1234-abcd»", "«AKIAABCDEFGHIJKLMNOP»", "«AIzaabcdefgh»",
		"echo «known-value» «known-value-longer»", "Authorization: Bearer «known-value»",
		"+  password: «hunter2»", "a.yml:3:  token: «abc»", `const password = "«abc»";`, "mysql -u root --password «hunter2»",
		"PASSWORD=«Secret123»! x", "SECRET=«k8#Zq»*«x7»?«mB»", "token=«a»../b", "T=1 env -u --token «Zx9Qk3w7Lm» y", "my token: «Zx9Qk3w7Lm»",
		"TOKEN=«Zx9Qk3w7Lm»; use $TOKEN", "TOKEN=«123456»:«AAH9x-k3Zq7»", "https://h/«sk-Zx9Qk3w7Lm»", "x -u me:«Zx9Qk3w7Lm»",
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

func TestWhatACommandDoesStays(t *testing.T) {
	for _, text := range []string{
		"rm -rf /home/*", "rm -rf /home/../usr", "rm -rf /home/./x", "rm -rf /Users/a*", "rm -rf /home/{a,b}", "rm -rf /home/[a-z]*", "rm -rf /home/a$X",
		`del C:\Users\*`, `del C:\Users\..\Windows`, "./home/rm -rf x",
		"A=token: rm -rf x", "A=--token rm -rf x", "git push -f origin token:main", "git push -f origin -u topic:main", "docker run -u 0:0 x",
		"scp key secret:/etc/passwd", "rm -rf -- --token src", "> --token rm -rf x", "TOKEN=token rm -rf x", "./sk-deploy-prod now",
		"token=rm; $token -rf x", `secret=build; rm -rf "${secret}"`, "alias token=rm", "echo Cookie: c=rm; $c -rf x",
		"SECRET=/ run", "CREDENTIALS=~/.aws/credentials run", "token=*", "token=../x", "curl https://a.example:80#@b.example",
		`token = os.system("x")`, "-----BEGIN X-----\nshutdown\n-----END X-----", "-----BEGIN X-----\n" + strings.Repeat("/", 40) + "sbin/reboot",
	} {
		if got := Paths(Secrets(text, nil)); got != text {
			t.Errorf("%s became %s", text, got)
		}
	}
	for text, kept := range map[string]string{
		"{env,token=a,rm,-rf,x}": ",rm,-rf,x}", "rm -r token=a$IFS/usr": "$IFS/usr", "rm -r token=a/../../usr": "../../usr",
		"git push -f origin token=a:main": ":main", "scp key token=a@b.example:x": "@b.example:x", "A=token: Zx9Qk3w7Lm/rm x": "/rm x",
	} {
		if got := Secrets(text, nil); !strings.HasSuffix(got, kept) {
			t.Errorf("%s became %s", text, got)
		}
	}
}

func TestNoLabelHidesTheCommandAfterIt(t *testing.T) {
	labels := []string{
		"token:", "--token", "--db-password", "Authorization:", "Bearer", "Basic", `"token":`, `'secret':`, "token=", "token=Bearer", "Cookie:", "-u",
		`x\ --token`, `\ntoken:`, "\\\ntoken:", "\"\ntoken\":", `"-H "Authorization:`,
	}
	for _, place := range []string{"A=%s", "env A=%s", "env -u %s", "sudo -p %s", "xargs -I %s", "true; A=%s", "true\nA=%s", ">%s"} {
		for _, label := range labels {
			for _, command := range []string{"rm -rf x", "shutdown", `"rm" x`, "python3 x.py", "/sbin/mkfs.ext4 x", "sha256sum x", "Remove-Item x", "./run_all.sh"} {
				text := fmt.Sprintf(place, label) + " " + command
				if got := Secrets(text, nil); !strings.HasSuffix(got, " "+command) {
					t.Errorf("%q became %q", text, got)
				}
			}
		}
	}
}

func TestProseLosesAPlainWordAfterALabel(t *testing.T) {
	if got, want := Prose("log in with the password: hunter2 please", nil), "log in with the password: "+Mask+" please"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestNoSyntaxGlobOrSpaceIsEverMasked(t *testing.T) {
	operators := regexp.MustCompile("\\.\\.|[$`;&|<>() \"'*?{},~!\\\\]")
	pieces := rapid.SampledFrom([]string{
		"token=", "password: ", "Authorization: ", "Bearer ", "Cookie: a=", "://u:", "@", "-u a:", "sk-", "<token>", "</", "--secret ",
		"abcdefgh", "$", "(", ")", "`", ";", "&", "|", ">", " ", `"`, "'", `\`, "=", "-----BEGIN X-----", "-----END",
		"*", "?", "..", "{", "}", ",", "~", "!", "/", "/home/", "Zx9Qk3w7Lm", "curl ",
	})
	if err := flag.Set("rapid.seed", "1"); err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(pieces, 0, 12).Draw(t, "pieces"), "")
		got := Paths(Secrets(text, nil))
		if strings.Join(operators.FindAllString(got, -1), "") != strings.Join(operators.FindAllString(text, -1), "") {
			t.Fatalf("%s became %s", text, got)
		}
	})
}

func TestPathsMaskOnlyTheName(t *testing.T) {
	got := Paths(`/home/me/a /Users/me C:\Users\me\b /srv/me /mnt/c/Users/me/a file:///home/a.b`)
	if want := `/home/[redacted]/a /Users/[redacted] C:\Users\[redacted]\b /srv/me /mnt/c/Users/[redacted]/a file:///home/[redacted]`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
