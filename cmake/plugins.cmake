# Sets PLUGINS, the libraries that are opened on first use, and PLUGIN_DIR, which has them under private names.
set(adbc_version 1.13.0)
set(PLUGIN_DIR ${PROJECT_BINARY_DIR}/plugins)
if(NOT EXISTS ${PLUGIN_DIR}/wheels/adbc_driver_sqlite-${adbc_version}.dist-info)
  file(REMOVE_RECURSE ${PLUGIN_DIR})
endif()
file(MAKE_DIRECTORY ${PLUGIN_DIR})

find_library(duckdb_LIBRARY duckdb REQUIRED)
set(PLUGINS ${PLUGIN_DIR}/ll_duckdb.so)
file(CREATE_LINK ${duckdb_LIBRARY} ${PLUGINS} SYMBOLIC)

# MySQL's default way to sign in.
cmake_path(REPLACE_FILENAME mariadb_LIBRARY plugin/caching_sha2_password.so OUTPUT_VARIABLE mysql_sign_in)
file(CREATE_LINK ${mysql_sign_in} ${PLUGIN_DIR}/ll_caching_sha2_password.so SYMBOLIC)
list(APPEND PLUGINS ${PLUGIN_DIR}/ll_caching_sha2_password.so)

# This comes from its makers' wheel, as conda-forge's build is years older.
set(sqlite_driver ${PLUGIN_DIR}/ll_adbc_driver_sqlite.so)
if(NOT EXISTS ${sqlite_driver})
  execute_process(COMMAND ${Python_EXECUTABLE} -m pip install --quiet --disable-pip-version-check --no-deps --upgrade
                          --root-user-action ignore --only-binary :all: --target ${PLUGIN_DIR}/wheels
                          adbc_driver_sqlite==${adbc_version}
                  COMMAND_ERROR_IS_FATAL ANY)
  file(RENAME ${PLUGIN_DIR}/wheels/adbc_driver_sqlite/libadbc_driver_sqlite.so ${sqlite_driver})
endif()
list(APPEND PLUGINS ${sqlite_driver})
