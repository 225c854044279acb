"""Attempts: executing an approved plan in one transaction, or recording why that failed."""
