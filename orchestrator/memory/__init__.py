"""What outlasts a session, beside the journal: the search index, evidence files, and the notes as pages."""
