"""Detection with a trained model, and its export."""
