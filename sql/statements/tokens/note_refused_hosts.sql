-- Records the hosts that this controller has refused since it last ran this, if any. Answers nothing.
SELECT NULL FROM (SELECT note_refused_hosts($1 -> 0 -> 'claims', ($1 -> 0 ->> 'most')::integer)
                  WHERE $1 -> 0 ->> 'claims' <> '{}' OFFSET 0) AS noted
