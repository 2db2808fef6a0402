"""The writes that create, maintain and remove an AppWrapper's objects."""
