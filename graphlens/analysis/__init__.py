"""Questions asked of a trace, each answered once for all the rules and reports."""
