"""The shipped rules, routes and dashboards, fitted to one deployment."""
