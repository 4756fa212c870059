package instancetype

// Remembered counts the entries of each of the Builder's maps.
func (b *Builder) Remembered() (nodeKinds, catalogs, nodeSizes int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.observed), len(b.classes), len(b.nodeSizes)
}
