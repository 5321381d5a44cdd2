// Package recent bounds a policy's memory. No hook says that an endpoint has
// closed, so what has not been used for long is forgotten.
package recent

// Generation is how many other keys may be used before one is at risk.
const Generation = 4096

// A Map holds at most two generations of values. The zero Map is ready for use.
type Map[K comparable, V any] struct{ young, old map[K]*V }

// Get returns the key's value, which is zero if the key is new or forgotten.
func (m *Map[K, V]) Get(key K) *V {
	if value := m.young[key]; value != nil {
		return value
	}
	value := m.old[key]
	if value == nil {
		value = new(V)
	}
	if m.young == nil || len(m.young) == Generation {
		m.young, m.old = map[K]*V{}, m.young
	}
	m.young[key] = value
	return value
}
