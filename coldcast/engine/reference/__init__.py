"""What is known of things, and what is planned for them."""
