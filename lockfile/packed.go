package lockfile

import (
	"encoding/binary"
	"maps"
	"slices"
)

// A checked is what a server's captured section gives, once it has passed every check.
type checked struct {
	digest, codeDigest, imageDigest string
	aliases                         []string
	packages                        []Package
	publisher                       Publisher
	definitions                     *Definitions
}

// A packer appends values to data, each after its length, or takes them from there if it is reading. One walk serves
// both directions, so the two can't disagree. It is much quicker than JSON or gob, which matters at a proxy's start.
type packer struct {
	data    []byte
	reading bool
	failed  bool // all that is read from then on is empty
}

func (p *packer) checked(c *checked) {
	d := c.definitions
	p.text(&c.digest, &c.codeDigest, &c.imageDigest, &d.Protocol, &d.Instructions, &d.checkout.root, &d.checkout.digest)
	p.list(&c.aliases)
	for _, k := range c.publisher.keys() {
		p.text(k.text)
	}
	p.bytes(&d.ServerInfo)
	p.bytes(&d.Capabilities)
	packList(p, &d.Items, func(item *Item) {
		p.text((*string)(&item.Kind), &item.Name)
		p.bytes(&item.JSON)
	})
	var current Package
	keys := current.keys() // made once, since a server can have a thousand packages
	packList(p, &c.packages, func(item *Package) {
		current = *item
		for _, k := range keys {
			switch {
			case k.text != nil:
				p.text(k.text)
			case k.flag != nil:
				*k.flag = p.length(0, !*k.flag) == 0
			case k.list != nil:
				p.list(k.list)
			default:
				p.table(k.table)
			}
		}
		*item = current
	})
}

// length returns the length that it writes or reads, which is -1 for nil. It is never more than the bytes that follow.
func (p *packer) length(n int, isNil bool) int {
	if isNil {
		n = -1
	}
	if !p.reading {
		p.data = binary.AppendUvarint(p.data, uint64(n+1))
		return n
	}
	stored, size := binary.Uvarint(p.data)
	if size <= 0 || stored > uint64(len(p.data)-size+1) {
		p.data, p.failed = nil, true
		return 0
	}
	p.data = p.data[size:]
	return int(stored) - 1
}

func (p *packer) text(texts ...*string) {
	for _, s := range texts {
		if n := p.length(len(*s), false); !p.reading {
			p.data = append(p.data, *s...)
		} else if n > 0 {
			*s, p.data = string(p.data[:n]), p.data[n:]
		}
	}
}

func (p *packer) bytes(b *[]byte) {
	if n := p.length(len(*b), *b == nil); !p.reading {
		p.data = append(p.data, *b...)
	} else if n >= 0 {
		*b, p.data = p.data[:n:n], p.data[n:]
	}
}

func packList[T any](p *packer, list *[]T, pack func(*T)) {
	if n := p.length(len(*list), *list == nil); p.reading && n >= 0 {
		*list = make([]T, n)
	}
	for i := range *list {
		pack(&(*list)[i])
	}
}

func (p *packer) list(list *[]string) { packList(p, list, func(s *string) { p.text(s) }) }

func (p *packer) table(table *map[string]string) {
	if n := p.length(len(*table), *table == nil); !p.reading {
		for _, key := range slices.Sorted(maps.Keys(*table)) {
			p.text(&key, new((*table)[key]))
		}
	} else if n >= 0 {
		*table = make(map[string]string, n)
		for range n {
			var key, value string
			p.text(&key, &value)
			(*table)[key] = value
		}
	}
}
