"""lastgood ships AI releases safely: shadow, canary, and an atomic way back."""
