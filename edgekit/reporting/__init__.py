"""From a survey to a decision: tables, the report, review, validation and the live view."""
