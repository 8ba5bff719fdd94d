-- Keeps the record of silences to its last 100,000. Answers nothing.
DELETE FROM silences
WHERE id <= (SELECT least(max(id) - 100000, min(id) + 20000) FROM silences)
