-- What a controller's statements know of their own transaction: its batch and its lane.

-- The items of a batch whose rows the transaction's lock statement got. Every write to a host or a
-- sandbox reads its items through this, which makes it the place to turn away an old controller.
CREATE OR REPLACE FUNCTION locked(items json) RETURNS json STABLE LANGUAGE plpgsql AS $$
DECLARE
    left_out text[] := current_setting('tenure.left_out');
BEGIN
    PERFORM admit_controller();
    IF left_out = '{}' THEN
        RETURN items;
    END IF;
    RETURN (SELECT json_agg(item) FROM json_array_elements(items) AS item
            WHERE item ->> 'key' <> ALL (left_out));
END $$;

-- Its name in Tenure 0.1.0.
CREATE OR REPLACE FUNCTION held(items json) RETURNS json STABLE RETURN locked(items);

-- Reads of everyday size share a connection. A statement that finds its answer to be larger says
-- 'bulky', and the store asks again, alone, on a connection for such work.
CREATE OR REPLACE FUNCTION is_too_bulky(bytes bigint) RETURNS boolean STABLE
RETURN bytes > 65536 AND current_setting('tenure.lane', true) IS DISTINCT FROM 'bulk';
