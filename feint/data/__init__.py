"""Images, folders, stamps, labels and the budget. Needs only numpy and Pillow."""
