"""Library. Starts child processes and exchanges validated messages with them."""
