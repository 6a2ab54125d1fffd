"""Where agents and tests run. A back end only starts, watches, stops and lists sandboxes."""
