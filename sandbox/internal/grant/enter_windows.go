package grant

// Windows has no cage to enter.
func canEnter(string) bool { return false }
