package usage

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"time"

	"opencodex/internal/jsonl"
)

// Other stands for the names that the totals have no room for.
const Other = "(other)"

const (
	modelsPerDay = 100  // further ones are Other, under their provider
	cellsPerDay  = 120  // further providers are Other too
	maxCells     = 8000 // past this, the oldest days are folded into one cell each
	markSize     = 4 << 10
	secondsADay  = 24 * 60 * 60
)

// A date counts days of the calendar from 1970.
type date int64

func dateOf(t time.Time) date {
	_, offset := t.Zone()
	return date((t.Unix() + int64(offset)) / secondsADay)
}

func (d date) utc() time.Time { return time.Unix(int64(d)*secondsADay, 0).UTC() }

type target struct{ provider, model string }

// A cell sums the rows of one target on one day.
type cell struct {
	Counts
	unpriced Tokens // of the rows that hold no cost: prices may change, so a report applies them
}

// priced returns the counts with today's prices applied.
func (c *cell) priced(t target, prices Prices) Counts {
	counts := c.Counts
	if counts.Unpriced > 0 {
		if cost := prices.Cost(t.provider, t.model, c.unpriced); cost != nil {
			counts.Unpriced = 0
			counts.add(Counts{Cost: cost})
		}
	}
	return counts
}

func cellOf(r *Row) cell {
	c := cell{Counts: Counts{Requests: 1, Attempts: int64(len(r.Attempts)), Tokens: r.Usage, Total: r.TotalTokens, Cost: r.Cost}}
	if r.Attempts == nil {
		c.Attempts = 1 // a row with no list at all; an empty list means none
	}
	if r.Status >= 400 {
		c.Failed = 1
	}
	if r.Cost == nil && r.TotalTokens > 0 {
		c.Unpriced, c.unpriced = 1, r.Usage
		c.unpriced.Input = r.Usage.uncached() + r.Usage.CacheRead + r.Usage.CacheWrite // so that a sum costs what its parts do
	}
	return c
}

// totals sum the file up to an offset, in bounded memory. Folding loses names, never counts.
type totals struct {
	zone   *time.Location
	prices Prices

	days    map[date]map[target]*cell
	cells   int  // beyond each day's first
	folded  date // this day and all before it have one cell
	skipped int
	problem string // of the first line that was skipped

	info   fs.FileInfo
	offset int64
	lines  int
	mark   []byte // the bytes before offset
}

func (l *Ledger) newTotals() *totals {
	return &totals{zone: l.opts.Now().Location(), prices: l.opts.Prices, days: map[date]map[target]*cell{}}
}

// leadTo reports whether the file still begins with what has been summed.
func (t *totals) leadTo(v *view) bool {
	return t != nil && os.SameFile(t.info, v.info) && t.offset <= v.size && bytes.Equal(t.mark, v.before(t.offset))
}

func (v *view) before(offset int64) []byte {
	mark := make([]byte, min(offset, markSize))
	n, _ := v.file.ReadAt(mark, offset-int64(len(mark))) // a short mark matches no whole one, and the file is summed anew
	return mark[:n]
}

// catchUp adds the lines that are new. What is not settled yet, a torn last
// line or a row that waits for the disk, goes to loose and is read again next time.
func (t *totals) catchUp(ctx context.Context, v *view, conversation string, loose *totals) error {
	defer func() { t.info, t.mark = v.info, v.before(t.offset) }()
	return v.each(ctx, t.offset, func(line jsonl.Line, inFile bool) {
		if conversation != "" && !bytes.Contains(line.Text, []byte(conversation)) && bytes.IndexByte(line.Text, '\\') < 0 {
			line.Text = nil // cannot be of this conversation, which saves decoding it
		}
		row, err := parse(line)
		into := loose
		if inFile && (line.Ended || line.TooLong || err == nil) {
			into, t.offset = t, t.offset+line.Size
		}
		if err != nil {
			if into.skipped++; into.skipped == 1 {
				into.problem = fmt.Sprintf("line %d: %v", t.lines+1, err)
			}
		} else if row != nil && belongs(row, conversation) {
			into.add(dateOf(time.UnixMilli(row.Timestamp).In(t.zone)), target{row.Provider, row.Model}, cellOf(row))
		}
		if inFile && line.Ended {
			t.lines++
		}
	})
}

func (t *totals) add(d date, named target, c cell) {
	day := t.days[d]
	if day == nil {
		day = map[target]*cell{}
		t.days[d] = day
	}
	key := named
	if day[key] == nil && len(day) >= modelsPerDay {
		key.model = Other
	}
	if day[key] == nil && len(day) >= cellsPerDay || d <= t.folded {
		key = target{Other, Other}
	}
	if key != named {
		c = cell{Counts: c.priced(named, t.prices)} // the last moment at which its name is known
	}
	if day[key] == nil {
		t.cells += min(len(day), 1)
		day[key] = new(cell)
	}
	day[key].add(c.Counts)
	day[key].unpriced.AddTokens(c.unpriced)
	if t.cells > maxCells {
		t.fold()
	}
}

func (t *totals) fold() {
	for _, d := range slices.Sorted(maps.Keys(t.days)) {
		if t.cells <= maxCells*3/4 {
			return
		}
		sum := new(cell)
		for key, c := range t.days[d] {
			sum.add(c.priced(key, t.prices))
		}
		t.cells -= len(t.days[d]) - 1
		t.days[d], t.folded = map[target]*cell{{Other, Other}: sum}, max(t.folded, d)
	}
}
