package backend

// RefreshToReplace is RefreshState for "state push -force". An object that is
// empty or damaged counts as no state, and the next write replaces it, after it
// has been copied aside. A usable state that cannot be read, as in a fork or an
// outage, is still an error.
func (m *Manager) RefreshToReplace() error {
	err := m.RefreshState()
	if err == nil {
		return nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.remote.allowReplacing() {
		return err
	}
	m.resetWorking(nil)
	return nil
}
