"""Work that joins the store to the maths."""
