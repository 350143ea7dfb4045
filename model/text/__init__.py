"""Text processing: cleaning, tokenization, language identification and evidence words."""
