"""The field's standard models, a file each, written just as a user's are.

A file's `model` goes by the file's name, with dashes. It is a `ChoiceModel`, or a function that
makes one from the task's `world`. `windvane new mine.py --starter NAME` copies the file.
"""
