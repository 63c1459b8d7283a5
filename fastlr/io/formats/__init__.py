"""One module for each family of formats, which loads its library on first use."""
