"""The one route out of a sandbox: git, calls, model traffic and allowed hosts, over one socket."""
