package management

func (s *server) routeUsage(route func(method, path string, h handler)) {}
