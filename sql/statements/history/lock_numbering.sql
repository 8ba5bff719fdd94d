-- Lets one transaction at a time number or prune events. Answers nothing.
SELECT NULL FROM event_numbering WHERE only_row FOR NO KEY UPDATE
