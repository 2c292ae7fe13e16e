package management

import (
	"net/http"

	"opencodex/internal/config"
	"opencodex/internal/jsonx"
)

// A ComboList is the answer of GET /api/combos.
type ComboList struct {
	Combos []*ComboRow `json:"combos"`
}

// A ComboRow is a combo as the API shows it.
type ComboRow struct {
	ID                string               `json:"id"`
	Model             string               `json:"model"`
	Strategy          string               `json:"strategy"`
	StickyLimit       int                  `json:"stickyLimit"`
	DefaultEffort     *string              `json:"defaultEffort"`
	Alias             *string              `json:"alias"`
	DisplayName       *string              `json:"displayName"`
	Targets           []config.ComboTarget `json:"targets"`
	CooldownMs        *int                 `json:"cooldownMs,omitzero"`
	WaitForCooldownMs int                  `json:"waitForCooldownMs,omitzero"`
	Problem           string               `json:"problem,omitzero"`
}

func comboRow(c *config.Combo) *ComboRow {
	orNull := func(text string) *string {
		if text == "" {
			return nil
		}
		return &text
	}
	row := &ComboRow{
		ID: c.ID, Model: c.Name(), Strategy: c.Strategy, StickyLimit: c.StickyLimit, Targets: c.Targets,
		DefaultEffort: orNull(c.DefaultEffort), Alias: orNull(c.Alias), DisplayName: orNull(c.DisplayName),
		CooldownMs: c.CooldownMs, WaitForCooldownMs: c.WaitForCooldownMs,
	}
	if c.Problem != nil {
		row.Problem = c.Problem.Error()
	}
	return row
}

func (s *server) listCombos(w http.ResponseWriter, _ *http.Request) error {
	var list ComboList
	for _, c := range s.Store.Snapshot().Combos {
		list.Combos = append(list.Combos, comboRow(c))
	}
	jsonx.Write(w, http.StatusOK, list)
	return nil
}

func (s *server) saveCombo(w http.ResponseWriter, r *http.Request) error {
	body, err := readBody(r)
	if err != nil {
		return err
	}
	id, err := readText(body, "id")
	if err != nil {
		return err
	}
	entry, ok := body.Object("combo")
	if !ok {
		return errorf(http.StatusBadRequest, `combo must be an object: send {"id":"...","combo":{"targets":[...]}}`)
	}
	for _, key := range []string{"id", "model", "problem"} { // part of a GET's row
		entry.Delete(key)
	}
	var saved *config.Combo
	err = s.Store.Update(func(doc *config.Document, _ *config.Snapshot) error {
		if err := doc.Edit("combos", func(combos *config.Document) { combos.Set(id, entry.JSON()) }); err != nil {
			return err
		}
		saved = doc.Snapshot().ComboByID(id)
		return saved.Problem
	})
	if err == nil {
		writeReply{ID: id, Model: saved.Name(), Combo: comboRow(saved)}.send(w)
	}
	return err
}

func (s *server) deleteCombo(w http.ResponseWriter, r *http.Request) error {
	id, err := required(r, "id")
	if err != nil {
		return err
	}
	err = s.Store.Update(func(doc *config.Document, current *config.Snapshot) error {
		if current.ComboByID(id) == nil {
			return errorf(http.StatusNotFound, "there is no combo named %q", id)
		}
		return doc.Edit("combos", func(combos *config.Document) { combos.Delete(id) })
	})
	if err == nil {
		writeReply{ID: id}.send(w)
	}
	return err
}
