package state

// Change is a record's new value, or its removal.
type Change struct {
	Key   Key
	value value
}

// Tx collects changes that are committed together. It reads its own writes.
type Tx struct {
	base    Reader
	index   map[Key]int
	changes []Change
}

// NewTx starts a transaction over a view, or over another transaction.
func NewTx(base Reader) *Tx { return &Tx{base: base, index: map[Key]int{}} }

// Changes returns the last change of each key.
func (tx *Tx) Changes() []Change { return tx.changes }

// Merge adds the changes of another transaction.
func (tx *Tx) Merge(other *Tx) {
	for _, c := range other.changes {
		tx.set(c)
	}
}

func (tx *Tx) set(c Change) {
	if i, ok := tx.index[c.Key]; ok {
		tx.changes[i] = c
		return
	}
	tx.index[c.Key] = len(tx.changes)
	tx.changes = append(tx.changes, c)
}

func (tx *Tx) get(k Key) (value, bool) {
	if i, ok := tx.index[k]; ok {
		return tx.changes[i].value, tx.changes[i].value != nil
	}
	return tx.base.get(k)
}
