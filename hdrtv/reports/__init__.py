"""Reports as objects, pages and files, and the pictures in them."""
