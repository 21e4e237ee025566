-- lakeload pipeline run examples/pipeline/prices.sql --var vendor=examples/pipeline/vendor

-- Bronze: each of the vendor's files, once. A corrected file takes the place of its earlier rows.
CREATE OR REFRESH STREAMING TABLE price_files AS
SELECT *, _metadata.file_path AS source_file
FROM STREAM read_files('${vendor}', format => 'csv', header => true, onChange => 'replace',
                       schema => 'sku STRING, price DECIMAL(10,2), stock INT, as_of DATE');

-- Silver: a row for each price that an article has had.
CREATE OR REFRESH STREAMING TABLE prices (
  CONSTRAINT has_price EXPECT (price > 0) ON VIOLATION DROP ROW);

CREATE FLOW price_changes AS AUTO CDC INTO prices
FROM STREAM(price_files) KEYS (sku) SEQUENCE BY as_of
COLUMNS (sku, price, stock) STORED AS SCD TYPE 2 TRACK HISTORY ON (price);

-- Gold: what the stock is worth today.
CREATE OR REFRESH MATERIALIZED VIEW stock_value AS
SELECT count(*) AS articles, sum(price * stock) AS value FROM prices WHERE __END_AT IS NULL;
