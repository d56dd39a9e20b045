"""Readers and writers of the files that catalogs are imported from and exported to."""
