package definitions

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// Parse reads an export of a whole broker or of one vhost, in the form of any version,
// or a file written by hand. An error names the line, and never quotes a value.
func Parse(text []byte) (Set, error) {
	p := parser{text: text, decoder: json.NewDecoder(bytes.NewReader(text)), line: 1}
	p.decoder.UseNumber()
	var syntax *json.SyntaxError
	if err := json.Unmarshal(text, new(json.RawMessage)); errors.As(err, &syntax) {
		p.advance(max(syntax.Offset-1, 0))
		return Set{}, fmt.Errorf("line %d: not valid JSON: %w", p.line, err)
	}
	header, err := p.file()
	if err != nil {
		return Set{}, fmt.Errorf("line %d: %w", p.line, err)
	}
	return assemble(header, p.entries)
}

// parser walks text that is known to be valid JSON, keeping track of the line.
type parser struct {
	text    []byte
	decoder *json.Decoder
	offset  int64
	line    int
	entries []entry
}

type entry struct {
	Object
	line int
}

func (p *parser) advance(offset int64) {
	p.line += bytes.Count(p.text[p.offset:offset], []byte("\n"))
	p.offset = offset
}

// more moves on to the line of the next value, and reports whether there is one.
func (p *parser) more() bool {
	more := p.decoder.More()
	rest := bytes.TrimLeft(p.text[p.decoder.InputOffset():], ", \t\r\n")
	p.advance(int64(len(p.text) - len(rest)))
	return more
}

// file reads the sections into p.entries, and returns the other top-level fields.
func (p *parser) file() (Table, error) {
	notDefinitions := errors.New(`not a definitions file, which is an object with lists such as "queues": make one with rabbitmqctl export_definitions`)
	if open, _ := p.decoder.Token(); open != json.Delim('{') {
		return nil, notDefinitions
	}
	header, seen := Table{}, map[Kind]bool{}
	for p.more() {
		token, err := p.decoder.Token()
		key, _ := token.(string)
		switch kind := Kind(key); {
		case err != nil:
		case seen[kind]:
			err = fmt.Errorf("%q appears twice: join the two lists", key)
		case slices.Contains(kinds, kind):
			seen[kind] = true
			err = p.section(kind)
		default:
			var value any
			err = p.decoder.Decode(&value)
			header[key] = value
		}
		if err != nil {
			return nil, err
		}
	}
	if len(seen) == 0 {
		p.line = 1
		return nil, notDefinitions
	}
	return header, nil
}

func (p *parser) section(kind Kind) error {
	open, err := p.decoder.Token()
	if err != nil || open == nil {
		return err
	}
	if open != json.Delim('[') {
		return fmt.Errorf("%q must be a list", kind)
	}
	for p.more() {
		var fields Table
		if err := p.decoder.Decode(&fields); err != nil || fields == nil {
			return fmt.Errorf("each entry of %q must be an object", kind)
		}
		object, err := normalise(Object{kind, fields})
		if err != nil {
			return fmt.Errorf("in %q: %w", kind, err)
		}
		p.entries = append(p.entries, entry{object, p.line})
	}
	_, err = p.decoder.Token()
	return err
}

// assemble gives every object a vhost, lists every vhost that is used, and drops repeats.
func assemble(header Table, entries []entry) (Set, error) {
	home, oneVHost := homeVHost(entries)
	set := Set{header: header, oneVHost: oneVHost}
	seen := map[ID]entry{}
	for _, e := range entries {
		if e.Kind.inVHost() && e.VHost() == "" {
			if home == "" {
				return Set{}, fmt.Errorf(`line %d: %s needs a "vhost", since the file has several`, e.line, e.ID())
			}
			e.Table["vhost"] = home
		}
		if first, repeated := seen[e.ID()]; !repeated {
			seen[e.ID()] = e
			set.Objects = append(set.Objects, e.Object)
		} else if first.String() != e.String() {
			return Set{}, fmt.Errorf("line %d: %s is defined differently on line %d: remove one", e.line, e.ID(), first.line)
		}
	}
	for _, e := range entries {
		vhost := Object{VHost, Table{"name": e.VHost()}}
		if _, listed := seen[vhost.ID()]; listed || !e.Kind.inVHost() {
			continue
		}
		if metadata := header.Table("metadata"); len(metadata) > 0 {
			vhost.Table["metadata"] = metadata
		}
		seen[vhost.ID()] = entry{}
		set.Objects = append(set.Objects, vhost)
	}
	slices.SortStableFunc(set.Objects, func(a, b Object) int {
		return cmp.Or(cmp.Compare(slices.Index(kinds, a.Kind), slices.Index(kinds, b.Kind)), cmp.Compare(a.VHost(), b.VHost()))
	})
	return set, nil
}

// homeVHost is where objects that name no vhost belong: the only one that the file mentions, or else "/".
// It is "" if there are several. An export of one vhost may still mention it, on its policies and parameters.
func homeVHost(entries []entry) (home string, oneVHost bool) {
	var wholeBroker, unplaced bool
	for _, e := range entries {
		name := e.VHost()
		if e.Kind == VHost {
			name = e.Name()
		}
		if name != "" && home != "" && name != home {
			return "", false
		}
		home = cmp.Or(name, home)
		wholeBroker = wholeBroker || !e.Kind.inVHost()
		unplaced = unplaced || name == ""
	}
	return cmp.Or(home, "/"), unplaced && !wholeBroker
}
