"""Tables, pages and pictures drawn from a record."""
