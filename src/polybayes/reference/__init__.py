"""The papers' point estimators: EM and minimum discrepancy."""
