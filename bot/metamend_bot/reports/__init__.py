"""The report and the audit trail, as words, rows and a picture."""
