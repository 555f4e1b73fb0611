"""The default search: try whole designs, edit the best while that pays, and size it up."""
