"""What every layer needs: errors, validated options, and reading and writing files."""
