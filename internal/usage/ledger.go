// Package usage is the ledger of turns.
package usage

// A Ledger records turns.
type Ledger struct{}
