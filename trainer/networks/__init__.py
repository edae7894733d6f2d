"""The generator and the critic: built-in ones, and the contract for a user's own."""
