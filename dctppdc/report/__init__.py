"""What a record says: the front, the recommendation, tables and pictures."""
