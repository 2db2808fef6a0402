"""Works out from an AppWrapper's spec what is charged and what is created. No I/O."""
