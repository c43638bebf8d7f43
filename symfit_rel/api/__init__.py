"""The entry points: check once, choose the route, build the result."""
