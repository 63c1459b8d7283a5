"""What every layer may use: errors, array helpers and thread pools."""
