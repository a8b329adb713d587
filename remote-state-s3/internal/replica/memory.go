package replica

import (
	"sync"

	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/problem"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/reach"
)

// Memory is what a process has learnt about its regions, and which warnings it
// has given. The zero Memory is ready.
type Memory struct {
	mu     sync.Mutex
	health map[problem.Target]*reach.Health
	told   map[string]bool
}

func (m *Memory) healthOf(name problem.Target) *reach.Health {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.health == nil {
		m.health = map[problem.Target]*reach.Health{}
	}
	if m.health[name] == nil {
		m.health[name] = new(reach.Health)
	}
	return m.health[name]
}

// first reports whether topic comes up for the first time.
func (m *Memory) first(topic string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.told == nil {
		m.told = map[string]bool{}
	}
	known := m.told[topic]
	m.told[topic] = true
	return !known
}
