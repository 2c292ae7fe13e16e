package turn

import "github.com/go-json-experiment/json/jsontext"

// SealMayTrail reports whether an answer may end in a Sealed event after its
// text. Messages clients take the last block for the answer, so there it may not.
func (r *Request) SealMayTrail() bool { return r.Dialect != Messages }

// ObjectSchema is the tool's schema as strict providers want it, which under Prepared.Mirror it may not be.
func (t *Tool) ObjectSchema() jsontext.Value { return objectSchema(t.Schema) }
