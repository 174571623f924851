"""The update rules as the book prints them: plain functions, with a module for each family."""
