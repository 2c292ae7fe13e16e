package upstream

import "opencodex/internal/turn"

// Seals decides which signed reasoning one request carries back to its provider.
type Seals struct {
	Issuer turn.Issuer

	native  bool // the client speaks the wire's dialect
	refused bool
	sent    bool
}

// Open returns the payload of a seal that the provider may have made: one in its
// own envelope or, from a client of its dialect, a turn.Bare one.
func (s *Seals) Open(seal string) (payload string, ok bool) {
	if payload, ok = s.Issuer.Open(seal); !ok && s.native && turn.Bare(seal) {
		payload, ok = seal, true
	}
	if !ok || !s.Admit() {
		return "", false
	}
	return payload, true
}

// Admit reports whether something that the provider will verify may be sent, and notes that it was.
func (s *Seals) Admit() bool {
	s.sent = !s.refused
	return s.sent
}

// Refused reports whether this is the second try, which carries nothing signed.
func (s *Seals) Refused() bool { return s.refused }

// Signed streams the answer to the request that send makes. If the provider refuses
// a signature before any output, as after a change of account, send runs once more without any.
// It sheds p at the first output.
func (e *Endpoint) Signed(wire string, p *turn.Prepared, send func(*Seals) turn.Stream) turn.Stream {
	return func(yield func(turn.Event, error) bool) {
		seals, spoke := &Seals{Issuer: e.Issuer(wire), native: p.Native()}, false
		for ev, err := range send(seals) {
			if err != nil && !spoke && seals.sent && !p.Once && turn.AsError(err).BadSeal {
				p.Note("signatures-dropped")
				send(&Seals{Issuer: seals.Issuer, refused: true})(yield)
				return
			}
			if !spoke && ev.Kind.Output() {
				spoke = true
				p.Shed()
			}
			if !yield(ev, err) {
				return
			}
		}
	}
}
